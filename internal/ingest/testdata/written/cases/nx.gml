graph [
  node [
    id 0
    label "ann"
    age 30
  ]
  node [
    id 1
    label "b&#38;b"
    age 40
  ]
  node [
    id 2
    label "lone"
    age 50
  ]
  edge [
    source 0
    target 1
    weight 0.5
    kind "it's"
  ]
]
