"""Which lies would a contract believe? A passing scenario is told again, with one lie at a time."""
