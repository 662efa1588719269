# This recipe packages the checkout that holds it: the command, the libraries and the Python module.
#   rattler-build build --recipe packaging/conda --output-dir /tmp/gpuseat-conda
package:
  name: gpuseat
  version: "0.3.0"

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    # pip uses the same build folder, so that it compiles only the Python module.
    - cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_BUILD_TYPE=Release -DGPUSEAT_ALLREDUCE=OFF -DGPUSEAT_SLURM=OFF
    - cmake --build conda-build --parallel ${CPU_COUNT}
    - cmake --install conda-build
    - ${PYTHON} -m pip install . --no-deps --no-build-isolation -C build-dir=conda-build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - ninja
    - pkg-config
  host:
    # gpuseat loads expat and hwloc with dlopen, so rattler-build wrongly reports them as unused.
    - expat
    - fmt >=8
    - libhwloc >=2.1,<3
    # hwloc's pkg-config file requires libxml2's.
    - libxml2-devel
    - nlohmann_json >=3.10
    - simdjson
    - python
    - pip
    - nanobind >=2.5
    - scikit-build-core >=0.10
  run:
    - python
  ignore_run_exports:
    # gpuseat links none of these packages.
    from_package: [fmt, libxml2-devel, nlohmann_json]
  run_exports:
    - ${{ pin_subpackage('gpuseat', upper_bound='x.x') }}

tests:
  - python:
      imports: [gpuseat]
  - script:
      - test "$(gpuseat --version)" = "gpuseat ${PKG_VERSION}"
      - gpuseat plan -n 4 --machine example:eight-gpu
      - python -c "import gpuseat; gpuseat.plan(4, machine='example:eight-gpu')"
      - ${CC} ${CFLAGS} ${LDFLAGS} tests/programs/seat.c $(pkg-config --cflags --libs gpuseat) -o shared
      - ${CC} ${CFLAGS} ${LDFLAGS} tests/programs/seat.c $(pkg-config --variable=static_libs gpuseat) -o static
      - ./shared 4 machine example:eight-gpu | grep '"rank":3'
      - ./static 4 machine example:eight-gpu | grep '"rank":3'
    files:
      source: [tests/programs/seat.c]
    requirements:
      run:
        - ${{ compiler('c') }}
        - ${{ compiler('cxx') }}
        - pkg-config

about:
  summary: The right GPU and cores for every rank, and the proof
  license: Apache-2.0
  license_file: LICENSE
