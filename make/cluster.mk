.PHONY: soak chaos test-deploy

SOAK ?= 20m
KUBERNETES ?= .cache/kubernetes

# Outages of up to 8 s outlast the time that it takes to give a silent server up.
soak:
	go test ./test -count=1 -v -timeout=0 -run=TestSoak -soak=$(SOAK) -outage=8s

chaos:
	go test ./test -count=1 -v -run=TestFaultsChangeNoBatch -outage=8s -chaos-seed=$$(date +%s)

# Needs root, iproute2 and curl.
test-deploy: $(KUBERNETES)/bin/kube-apiserver
	PATH="$(abspath $(KUBERNETES))/bin:$$PATH" go test -exec='unshare --net' ./test/deploy -count=1 -v -deploy

$(KUBERNETES)/bin/kube-apiserver:
	micromamba create -q -y -p $(abspath $(KUBERNETES)) -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd
