parameters:
  release: "1"
