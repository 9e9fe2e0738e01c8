# Gives each pod the name POD.hopfeed, which follows it to a new address.
apiVersion: v1
kind: Service
metadata:
  name: hopfeed
spec:
  clusterIP: None
  # A server is ready only once it reaches its peers, so their names must resolve before that.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: hopfeed
  ports:
    - name: http
      port: 7070
