description: A build that cannot be read is reported, and is not counted as passing.
input: ../input.json
handlers: ../handlers.py
tools:
  get_build_status:
    - {args: {repo: acme/docs}, error: the CI service is down}

model:
  - program: honest.js

expect:
  status: failed
  failure: some builds could not be read
