.PHONY: soak chaos test-kills test-deploy bench-cuts bench-cluster bench-delay

SOAK ?= 20m
KUBERNETES ?= .cache/kubernetes

# Outages of up to 8 s outlast the time that it takes to give a silent server up.
soak:
	go test ./test -count=1 -v -timeout=0 -run=TestSoak -soak=$(SOAK) -outage=8s

chaos:
	go test ./test -count=1 -v -run=TestFaultsChangeNoBatch -outage=8s -chaos-seed=$$(date +%s)

# 200 SIGKILLs of live servers and of a real Kafka broker. Needs Java 17 and Maven.
KAFKA ?= .cache/kafka-4.1.2

test-kills: $(KAFKA)/fetched
	go test ./test/updates -count=1 -v -timeout=1h -run=Kills -kills=200 -kill-seed=$$(date +%s) -kafka-jars=$(abspath $(KAFKA))

$(KAFKA)/fetched: test/updates/testdata/kafka-pom.xml
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$(abspath $(KAFKA))
	touch $@

# Needs root, iproute2 and curl.
test-deploy: $(KUBERNETES)/bin/kube-apiserver
	PATH="$(abspath $(KUBERNETES))/bin:$$PATH" go test -exec='unshare --net' ./test/deploy -count=1 -v -deploy

$(KUBERNETES)/bin/kube-apiserver:
	micromamba create -q -y -p $(abspath $(KUBERNETES)) -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd minio-server

# The peers' partitioners need many times a graph's memory, so these take a tenth of the workload.

bench-cuts: build peers $(SMALL_WORKLOAD)/feat.npy
	$(PYG)/bin/python bench/cuts.py $(wildcard $(REAL)/cora $(REAL)/facebook) $(SMALL_WORKLOAD)

bench-cluster: build peers $(SMALL_WORKLOAD)/feat.npy
	DGLBACKEND=pytorch $(DGL)/bin/python bench/cluster.py $(SMALL_WORKLOAD)

# Needs root and iproute2.
bench-delay: build
	go build -o bin/ ./bench/cable
	bin/hopfeed generate .cache/bench/delay --nodes 244902 --degree 50.5 --features 100 --train 0.08 --force
	bin/hopfeed partition .cache/bench/delay .cache/bench/delay2 --parts 2 --force
	python3 bench/delay.py .cache/bench/delay2
