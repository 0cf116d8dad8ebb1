"""Tables as text: finding their rows, reading their cells, and writing them."""
