# A drain takes one server at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hopfeed
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hopfeed
