# From the top of the repository: docker build --file deploy/Dockerfile --tag crossview .
# Both images must be of one Debian release.
ARG BASE_IMAGE=debian:bookworm-slim
ARG RUST_IMAGE=rust:1.100-slim-bookworm

FROM $BASE_IMAGE AS runtime
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin crossview \
    && install --directory --owner crossview --group crossview /etc/crossview /var/lib/crossview
WORKDIR /var/lib/crossview
USER 10001:10001
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["crossview", "health", "--keys=/etc/crossview/key.pem"]
ENTRYPOINT ["crossview"]
CMD ["--help"]

# For a binary that is already built. The context is then a directory that image/gather.sh filled.
FROM runtime AS prebuilt
COPY . /

FROM $RUST_IMAGE AS build
WORKDIR /source
COPY deploy/setup.sh deploy/onnx-runtime.sh deploy/
RUN deploy/setup.sh build && deploy/onnx-runtime.sh /image/usr/lib
COPY . .
RUN cargo build --release --locked && deploy/image/gather.sh target/release/crossview /image

FROM runtime
COPY --from=build /image /
