FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ ./cmd/hopfeed ./cmd/sampler-bench

FROM scratch
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
EXPOSE 7070
ENTRYPOINT ["/usr/local/bin/hopfeed"]
