- id: subagent-doctor
  name: subagent doctor
  description: Checks Claude Code subagent files. Give it --fix to mend them.
  entry: subagent doctor
  language: python
  files: (^|/)agents/.*\.md$
  require_serial: true
