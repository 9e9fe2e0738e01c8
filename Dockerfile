FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN go run ./tools/release linux/$TARGETARCH /out/ ./cmd/...

FROM scratch
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
EXPOSE 7070
ENTRYPOINT ["/usr/local/bin/hopfeed"]
