# gpserve on current gRPC. Debian's own lacks fixes for faults that a remote client can reach.
ARG BASE=docker.io/library/debian:12-slim
ARG MICROMAMBA=docker.io/mambaorg/micromamba:latest

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY deploy/packages.txt /tmp/
# conda-forge has no libcsv, so Debian's static one joins its libraries.
RUN --mount=type=cache,target=/var/cache/conda \
    members() { sed -n "s/^$1 //p" /tmp/packages.txt; } \
 && apt-get update && apt-get install --yes --no-install-recommends $(members image-debian) \
 && micromamba create --yes --quiet --root-prefix /var/cache/conda --prefix /opt/gpserve \
      --channel conda-forge $(members image-conda) \
 && cp /usr/include/csv.h /opt/gpserve/include && cp /usr/lib/*/libcsv.a /opt/gpserve/lib

COPY . /src
ENV PATH=/opt/gpserve/bin:$PATH CCACHE_DIR=/var/cache/ccache CCACHE_COMPILERCHECK=content
# /out gets the two programs and only the libraries that they load.
RUN --mount=type=cache,target=/var/cache/ccache \
    cmake -S /src -B /build -G Ninja -DCMAKE_PREFIX_PATH=/opt/gpserve \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_EXE_LINKER_FLAGS=-s \
 && cmake --build /build --parallel "$(nproc)" -- -k 0 \
 && install -D --target-directory /out/usr/local/bin /build/bin/gpserve /build/bin/gpserve-server \
 && ldd /out/usr/local/bin/* | grep -o '/opt/gpserve/[^ ]*' | xargs realpath --no-symlinks \
      | sort -u | xargs cp --dereference --parents --target-directory /out \
 && strip --strip-unneeded /out/opt/gpserve/lib/libstdc++.so.6 /out/opt/gpserve/lib/libgfortran.so.5

FROM ${BASE}
COPY --from=build /out/ /
RUN useradd --uid 10001 --user-group --no-create-home gpserve \
 && install -d -o gpserve -g gpserve -m 700 /var/lib/gpserve
USER 10001:10001
ENV GPSERVE_LISTEN=0.0.0.0:50051 GPSERVE_HEALTH_LISTEN=0.0.0.0:50052 GPSERVE_STORE=/var/lib/gpserve
VOLUME /var/lib/gpserve
EXPOSE 50051 50052
HEALTHCHECK --interval=10s --timeout=5s \
  CMD ["gpserve", "health", "--server", "127.0.0.1:50052"]
CMD ["gpserve-server"]
