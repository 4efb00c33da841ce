"""Users' policies and models: asking, copying, saving and looking into them."""
