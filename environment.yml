# All that a source install needs, without root:
#   conda env create -f environment.yml && conda activate vonk && pip install .
name: vonk
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.10
  - python-gil
  - pip
  - gcc_linux-64
  - sysroot_linux-64=2.28
  - cmake>=3.25
  - ninja
  - pkgconf
  # Linked into every process.
  - bzip2
  - libuv
  - lz4-c
  - xxhash
  - yajl
  - zlib
  - zstd
  # Loaded at first use.
  - expat
  - libarchive
  - libcurl
  - liblzf
  - libmicrohttpd
  - libsqlite
  - openssl
  - pcre2
  - snappy
  - yaml
