format: jb-book
root: book/index
parts:
  - caption: Kernel metrics
    chapters:
      - file: book/kernels/index
      - file: notebooks/kernels/moment_expansions
      - file: notebooks/kernels/sensitivity_grid
      - file: notebooks/kernels/bandwidth_sweep
      - file: notebooks/kernels/kernel_families
      - file: notebooks/kernels/sample_size
      - file: notebooks/kernels/structured_probes
      - file: notebooks/kernels/model_pairs
      - file: notebooks/kernels/cost
      - file: notebooks/kernels/audit
  - caption: The Dissonance Spectrum
    chapters:
      - file: book/dissonance/index
      - file: notebooks/dissonance/relation_kernel
      - file: notebooks/dissonance/intervals
      - file: notebooks/dissonance/chords
      - file: notebooks/dissonance/connections
      - file: notebooks/dissonance/modes
      - file: notebooks/dissonance/pianos
      - file: notebooks/dissonance/timbre_and_loudness
      - file: notebooks/dissonance/listeners
      - file: notebooks/dissonance/analyze
      - file: notebooks/dissonance/adapter
      - file: notebooks/dissonance/emotion
      - file: notebooks/dissonance/ablations
      - file: notebooks/dissonance/question_answering
      - file: notebooks/dissonance/paired_seeds
  - caption: Likelihood bounds
    chapters:
      - file: book/tube/index
      - file: notebooks/tube/tangent_bound
      - file: notebooks/tube/estimators
      - file: notebooks/tube/surrogates
      - file: notebooks/tube/likelihood_gap
      - file: notebooks/tube/evaluate
  - caption: Speech anti-spoofing
    chapters:
      - file: book/antispoof/index
      - file: notebooks/antispoof/branches
      - file: notebooks/antispoof/corpus
      - file: notebooks/antispoof/main_table
      - file: notebooks/antispoof/temperature
      - file: notebooks/antispoof/interactions
      - file: notebooks/antispoof/seed_noise
      - file: notebooks/antispoof/evaluate
      - file: notebooks/antispoof/compare
      - file: notebooks/antispoof/detect
  - caption: Conditional diffusion
    chapters:
      - file: book/diffusion/index
      - file: notebooks/diffusion/sampler
      - file: notebooks/diffusion/rates
      - file: notebooks/diffusion/network_rates
      - file: notebooks/diffusion/steps
      - file: notebooks/diffusion/early_stopping
      - file: notebooks/diffusion/grid_alignment
      - file: notebooks/diffusion/fit
  - caption: Looking back
    chapters:
      - file: book/closing
      - file: book/glossary
      - file: book/references
  - caption: Teaching
    chapters:
      - file: book/manual/teaching
      - file: book/classroom/kernels
      - file: book/classroom/dissonance
      - file: book/classroom/tube
      - file: book/classroom/antispoof
      - file: book/classroom/diffusion
  - caption: Manual
    chapters:
      - file: book/manual/install
      - file: book/manual/commands
      - file: book/manual/files
      - file: book/manual/own_methods
      - file: book/manual/own_book
      - file: book/manual/kernels
      - file: book/manual/audit
      - file: book/manual/dissonance
      - file: book/manual/adapter
      - file: book/manual/questions
      - file: book/manual/tube
      - file: book/manual/antispoof
      - file: book/manual/diffusion
      - file: book/manual/cluster
      - file: book/manual/limits
      - file: book/manual/api
        sections:
          - file: book/manual/api/kernels
          - file: book/manual/api/dissonance
          - file: book/manual/api/tube
          - file: book/manual/api/antispoof
          - file: book/manual/api/diffusion
          - file: book/manual/api/pages
          - file: book/manual/api/base
      - file: book/manual/data
      - file: book/manual/benchmarks
      - file: book/manual/contributing
