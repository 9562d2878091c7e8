# From the repository's root: docker build -f deploy/Dockerfile -t conform .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /conform ./cmd/conform

# Alpine has the shell that --restart-cmd and the sharded job need, and the CA certificates for amqps.
FROM alpine:3.22
COPY --from=build /conform /usr/local/bin/conform
RUN install -d -o 65534 -g 65534 /results
USER 65534:65534
WORKDIR /results
ENTRYPOINT ["conform"]
