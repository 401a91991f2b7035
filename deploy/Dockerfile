# From the root of the repository: docker build -f deploy/Dockerfile -t exmlqld .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/exmlqld ./cmd/exmlqld && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/exmlqld /usr/local/bin/exmlqld
COPY --from=build --chown=nonroot:nonroot /out/data /data
# A container listens beyond loopback, so it needs users (--nats-config) and EXMLQLD_HTTP_TOKEN, or --insecure.
ENV EXMLQLD_DATA=/data EXMLQLD_LISTEN=0.0.0.0:4222 EXMLQLD_HTTP=0.0.0.0:4280 EXMLQLD_LOG_FORMAT=json
VOLUME /data
EXPOSE 4222 4280
ENTRYPOINT ["/usr/local/bin/exmlqld"]
CMD ["serve"]
