FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# The workspace would bring in the modules of the examples.
ENV GOWORK=off
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN go build -C tools -o ../release ./release && ./release linux/$TARGETARCH /out/usr/local/bin ./cmd/...
RUN mkdir -m 1777 /out/tmp && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /out/ /
ENV HOPFEED_CACHE_DIR=/tmp/hopfeed
USER 65532:65532
EXPOSE 7070
ENTRYPOINT ["/usr/local/bin/hopfeed"]
