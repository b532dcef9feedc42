"""Finding tokenizers, and counting, tokenizing and cutting text with them."""
