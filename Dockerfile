FROM python:3.11.11-slim-bookworm AS build
RUN python -m venv /opt/vesigram
COPY . /source
RUN /opt/vesigram/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source
# The demo runs both analyses, which compiles their kernels.
ENV NUMBA_CACHE_DIR=/opt/kernels
RUN /opt/vesigram/bin/vesigram demo --out /tmp/demo

FROM python:3.11.11-slim-bookworm
RUN useradd --uid 1000 --create-home vesigram && install -d -o vesigram /data /files
COPY --from=build /opt/vesigram /opt/vesigram
# Writable, because a processor unlike the builder's compiles its own.
COPY --from=build --chown=vesigram /opt/kernels /opt/kernels
ENV PATH=/opt/vesigram/bin:$PATH NUMBA_CACHE_DIR=/opt/kernels VESIGRAM_DATA=/data
USER vesigram
EXPOSE 8000
ENTRYPOINT ["vesigram"]
CMD ["serve", "--host", "0.0.0.0"]
