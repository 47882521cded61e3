model:
  init_args:
    pooler: my_parts.MaxPooler
spans:
  methods: [gradient, ig]
  explainers:
    gradient: {name: my_parts.GradientTimesInput, settings: {absolute: true}}
  decoder: {name: my_parts.TopWords, settings: {count: 2}}
