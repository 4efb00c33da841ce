"""Looking at runs from the outside: replaying, comparing and following them."""
