# The base, and a second, read-only server for each part: sampling goes on while a pod moves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - replicas
configMapGenerator:
  - name: hopfeed
    behavior: merge
    literals:
      - PEERS=hopfeed-0.hopfeed:7070,hopfeed-1.hopfeed:7070,hopfeed-replica-0.hopfeed:7070,hopfeed-replica-1.hopfeed:7070
