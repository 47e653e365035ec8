- id: pagelint
  name: pagelint
  description: Find ORM code whose cost grows with the table, and stored counters that drift.
  entry: pagelint check
  language: python
  files: &sources '\.(pyw?|x?html|htm|jinja2?|j2|djhtml|dtl|tpl|mjml)$|(?i:template|jinja)[^/]*/.*\.(txt|xml)$'
  # Each run reads the whole project and uses every core, so batches would only repeat the work.
  require_serial: true

- id: pagelint-fix
  name: pagelint (fix)
  description: Apply pagelint's safe fixes, and report what remains.
  entry: pagelint check --fix
  language: python
  files: *sources
  require_serial: true
