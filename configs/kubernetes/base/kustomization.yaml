# One server for each of two parts, and a job that trains from them. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
  - servers.yaml
  - disruption-budget.yaml
  - trainer.yaml
replicas:
  - name: hopfeed
    count: 2 # the number of parts; list as many peers below
configMapGenerator:
  - name: hopfeed
    literals:
      - DATA_SET=s3://my-bucket/graph # as hopfeed partition wrote it
      - PEERS=hopfeed-0.hopfeed:7070,hopfeed-1.hopfeed:7070
images:
  - name: hopfeed
    newName: registry.example.com/hopfeed
    newTag: latest
