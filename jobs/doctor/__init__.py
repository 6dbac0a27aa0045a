"""What `gradeloop doctor` examines. No check migrates the database or changes what users stored."""
