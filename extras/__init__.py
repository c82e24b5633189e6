"""What neither paper has. Only the scripts import it, and only when a flag or a command asks for it."""
