# The suite of the worked example in docs/explain.md. Each reply gets a mark for each of five terms.
name: terms
source: model-written
max_tokens: 64
tests:
  - id: photosynthesis
    input: Explain photosynthesis.
    checks:
      - {scorer: regex, target: '(?i)light'}
      - {scorer: regex, target: '(?i)water'}
      - {scorer: regex, target: '(?i)oxygen'}
      - {scorer: regex, target: '(?i)glucose|sugar'}
      - {scorer: regex, target: '(?i)carbon'}
  - id: rain
    input: Explain how rain forms.
    checks:
      - {scorer: regex, target: '(?i)evaporat'}
      - {scorer: regex, target: '(?i)condens'}
      - {scorer: regex, target: '(?i)cloud'}
      - {scorer: regex, target: '(?i)vapor|vapour'}
      - {scorer: regex, target: '(?i)droplet'}
  - id: heart
    input: Explain what the heart does.
    checks:
      - {scorer: regex, target: '(?i)blood'}
      - {scorer: regex, target: '(?i)pump'}
      - {scorer: regex, target: '(?i)oxygen'}
      - {scorer: regex, target: '(?i)lung'}
      - {scorer: regex, target: '(?i)body'}
  - id: volcano
    input: Explain why volcanoes erupt.
    checks:
      - {scorer: regex, target: '(?i)magma'}
      - {scorer: regex, target: '(?i)pressure'}
      - {scorer: regex, target: '(?i)gas'}
      - {scorer: regex, target: '(?i)crust|plate'}
      - {scorer: regex, target: '(?i)lava'}
  - id: vaccine
    input: Explain how a vaccine works.
    checks:
      - {scorer: regex, target: '(?i)immune'}
      - {scorer: regex, target: '(?i)antibod'}
      - {scorer: regex, target: '(?i)virus|pathogen'}
      - {scorer: regex, target: '(?i)disease'}
      - {scorer: regex, target: '(?i)weakened|harmless'}
  - id: seasons
    input: Explain why the Earth has seasons.
    checks:
      - {scorer: regex, target: '(?i)tilt'}
      - {scorer: regex, target: '(?i)axis'}
      - {scorer: regex, target: '(?i)sun'}
      - {scorer: regex, target: '(?i)orbit'}
      - {scorer: regex, target: '(?i)hemisphere'}
  - id: tides
    input: Explain what causes tides.
    checks:
      - {scorer: regex, target: '(?i)moon'}
      - {scorer: regex, target: '(?i)gravit'}
      - {scorer: regex, target: '(?i)ocean|sea'}
      - {scorer: regex, target: '(?i)sun'}
      - {scorer: regex, target: '(?i)earth'}
  - id: battery
    input: Explain how a battery works.
    checks:
      - {scorer: regex, target: '(?i)chemical'}
      - {scorer: regex, target: '(?i)electr'}
      - {scorer: regex, target: '(?i)anode'}
      - {scorer: regex, target: '(?i)cathode'}
      - {scorer: regex, target: '(?i)energy'}
  - id: inflation
    input: Explain what inflation is.
    checks:
      - {scorer: regex, target: '(?i)price'}
      - {scorer: regex, target: '(?i)money'}
      - {scorer: regex, target: '(?i)goods'}
      - {scorer: regex, target: '(?i)rise|increase'}
      - {scorer: regex, target: '(?i)purchasing'}
  - id: dna
    input: Explain what DNA is.
    checks:
      - {scorer: regex, target: '(?i)gene'}
      - {scorer: regex, target: '(?i)cell'}
      - {scorer: regex, target: '(?i)molecule'}
      - {scorer: regex, target: '(?i)protein'}
      - {scorer: regex, target: '(?i)helix'}
  - id: compiler
    input: Explain what a compiler does.
    checks:
      - {scorer: regex, target: '(?i)source'}
      - {scorer: regex, target: '(?i)machine'}
      - {scorer: regex, target: '(?i)translat|convert'}
      - {scorer: regex, target: '(?i)program'}
      - {scorer: regex, target: '(?i)language'}
  - id: rainbow
    input: Explain how a rainbow forms.
    checks:
      - {scorer: regex, target: '(?i)light'}
      - {scorer: regex, target: '(?i)refract'}
      - {scorer: regex, target: '(?i)drop'}
      - {scorer: regex, target: '(?i)colo'}
      - {scorer: regex, target: '(?i)reflect'}
  - id: earthquake
    input: Explain what causes earthquakes.
    checks:
      - {scorer: regex, target: '(?i)plate'}
      - {scorer: regex, target: '(?i)fault'}
      - {scorer: regex, target: '(?i)energy'}
      - {scorer: regex, target: '(?i)crust'}
      - {scorer: regex, target: '(?i)wave'}
