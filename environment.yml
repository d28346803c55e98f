# conda env create -f environment.yml
name: assaybook
channels: [conda-forge]
dependencies:
  - python=3.15
  - pip
  - pip:
      - -c requirements.lock
      - -e .[cluster,models]
