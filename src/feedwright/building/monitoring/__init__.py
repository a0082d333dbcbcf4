"""What a running build shows: its log, its progress and what it compiles."""
