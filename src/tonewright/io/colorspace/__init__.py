"""What a file's numbers mean, and how they become linear Rec. 709."""
