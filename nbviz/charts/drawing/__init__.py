"""Drawing a scene with matplotlib: for figures, kept pictures, movies and windows."""
