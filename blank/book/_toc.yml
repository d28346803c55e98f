format: jb-book
root: book/index
chapters:
  - file: book/paper/index
  - glob: notebooks/*/*
