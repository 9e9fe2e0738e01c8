.PHONY: demo accuracy build-examples

build-examples:
	go build -o bin/examples/ ./examples/... ./examples/stragglers

# Generates a graph, serves it, and trains on it over HTTP.
demo: build
	go build -o bin/examples/ ./examples/graphsage
	@sh examples/demo.sh bin

# Trains on the real graphs of ../shared/data with five seeds each. It takes about five minutes.
accuracy:
	go test -count=1 -timeout 30m -v -run TestAccuracy ./examples -args -accuracy
