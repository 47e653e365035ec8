"""What a request brings, and the paginators of the frameworks."""
