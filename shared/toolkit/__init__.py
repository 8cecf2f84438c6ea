"""How a tool is declared, run, recorded, rendered and served."""
