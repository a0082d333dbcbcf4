- id: feedwright-check
  name: feedwright check
  description: Run every rule on every job of the conda recipe.
  entry: feedwright check
  language: python
  files: ^(recipe/|patches(_submodules)?/|\.ci_support/|conda_build_config\.yaml$|conda-forge\.yml$)
  pass_filenames: false
  require_serial: true
- id: feedwright-generate
  name: feedwright generate --check
  description: Confirm that the files generated from the model are current.
  entry: feedwright generate --check
  language: python
  files: ^(recipe/|patches(_submodules)?/|conda_build_config\.yaml$)
  pass_filenames: false
  require_serial: true
