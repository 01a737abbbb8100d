"""What runs inside a student's process, beside their code. Nothing here can be trusted."""
