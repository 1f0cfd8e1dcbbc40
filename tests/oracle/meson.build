executable('step-tracer', 'tracer.c', 'cpu.c', 'memory.c', 'shadow.c', 'writer.c',
  override_options: ['b_sanitize=none'],
)

# The tests build it again in many ways; this build is for the compiler's warnings and the linter.
executable('shapes', 'shapes.c', dependencies: threads, override_options: ['b_sanitize=none'])
