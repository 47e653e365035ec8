"""Being here, this file puts the shared test helpers on the import path."""
