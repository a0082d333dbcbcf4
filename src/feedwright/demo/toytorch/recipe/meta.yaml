{% set version = "1.0.0" %}
{% set build = 0 %}
source:
  path: ../source
