"""What release 8d0bee4 offered and stored, which must keep working."""
