# gpserve on current gRPC. Debian's own lacks fixes for faults that a remote client can reach.
# deploy/packages.txt pins the libraries. Nothing here needs BuildKit.
ARG BASE=docker.io/library/debian:bookworm-20261005-slim@sha256:7c7b2c966bc9ee8cedfeef67e0e279108992c77681fa595db4a9d65c06ccc587
ARG MICROMAMBA=docker.io/mambaorg/micromamba:2.9.0

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY deploy/packages.txt /tmp/
# conda-forge has no libcsv, so Debian's joins its libraries. It is under the LGPL, so it stays a
# shared library, which a user can replace. Each package's licence is taken before its archive goes.
RUN members() { sed -n "s/^$1 //p" /tmp/packages.txt; } \
 && apt-get update && apt-get install --yes --no-install-recommends $(members image-debian) \
 && micromamba create --yes --quiet --root-prefix /tmp/conda --prefix /opt/gpserve \
      --channel conda-forge $(members image-conda) \
 && cp /usr/include/csv.h /opt/gpserve/include && cp -P /usr/lib/*/libcsv.so* /opt/gpserve/lib \
 && mkdir /licenses \
 && for texts in $(find /tmp/conda -path '*/info/licenses' -prune); do \
      cp -r "$texts" "/licenses/$(basename "${texts%/info/licenses}")" || exit; done \
 && for package in $(members image-debian); do \
      install -D -m 644 "/usr/share/doc/$package/copyright" "/licenses/$package/copyright" || exit; done \
 && rm -r /tmp/conda

COPY . /src
ENV PATH=/opt/gpserve/bin:$PATH CCACHE_DIR=/var/cache/ccache CCACHE_COMPILERCHECK=content
# /out gets the two programs and only the libraries that they load.
RUN cmake -S /src -B /build -G Ninja -DCMAKE_PREFIX_PATH=/opt/gpserve \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_EXE_LINKER_FLAGS=-s \
 && cmake --build /build --parallel "$(nproc)" -- -k 0 \
 && install -D --target-directory /out/usr/local/bin /build/bin/gpserve /build/bin/gpserve-server \
 && ldd /out/usr/local/bin/* | grep -o '/opt/gpserve/[^ ]*' | xargs realpath --no-symlinks \
      | sort -u | xargs cp --dereference --parents --target-directory /out \
 && strip --strip-unneeded /out/opt/gpserve/lib/libstdc++.so.6 /out/opt/gpserve/lib/libgfortran.so.5 \
 && cp --parents /etc/ssl/certs/ca-certificates.crt /out \
 && install -D -m 644 --target-directory /out/usr/share/doc/gpserve /src/LICENSE \
 && cp -r /licenses /out/usr/share/doc/gpserve && chmod -R a+rX /out/usr/share

FROM ${BASE}
COPY --from=build /out/ /
RUN useradd --uid 10001 --user-group --no-create-home gpserve \
 && install -d -o gpserve -g gpserve -m 700 /var/lib/gpserve
USER 10001:10001
ENV GPSERVE_LISTEN=0.0.0.0:50051 GPSERVE_HEALTH_LISTEN=0.0.0.0:50052 GPSERVE_STORE=/var/lib/gpserve
# OpenBLAS would start an idle thread for each core of the host. conda-forge's OpenSSL and libcurl
# would look for authorities under /opt.
ENV OPENBLAS_NUM_THREADS=1 SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
VOLUME /var/lib/gpserve
EXPOSE 50051 50052
HEALTHCHECK --interval=10s --timeout=5s \
  CMD ["gpserve", "health", "--server", "127.0.0.1:50052"]
CMD ["gpserve-server"]
