"""What flow records for the rules: reads, writes and cache accesses, in their traces."""
