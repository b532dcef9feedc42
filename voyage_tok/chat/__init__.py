"""Chat prompts and tool calls, rendered and counted as transformers renders them."""
