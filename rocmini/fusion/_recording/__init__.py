"""Operations as plain data, from a sequence of them to the launches that replace it."""
