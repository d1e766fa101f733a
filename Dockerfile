# docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/gpufleet:0.1.0 --push .
FROM debian:12 AS build
RUN apt-get update && apt-get install --yes --no-install-recommends \
        ca-certificates cmake gcc libc6-dev make openssl pkg-config \
        libcurl4-openssl-dev libexpat1-dev libjansson-dev liblmdb-dev libssh2-1-dev libssl-dev \
        libwebsockets-dev libyaml-dev zlib1g-dev
WORKDIR /src
COPY . .
RUN cmake -S . -B build -DCMAKE_BUILD_TYPE=Release \
    && cmake --build build --parallel "$(nproc)" \
    && hack/lib/rootfs.sh build/gpufleet /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
ENV PATH=/usr/bin
EXPOSE 8080
ENTRYPOINT ["/usr/bin/gpufleet"]
CMD ["run"]
