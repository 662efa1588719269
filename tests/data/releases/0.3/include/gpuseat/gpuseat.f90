!> @file
!! Defines gpuseat's interface for Fortran 2008. The module is installed as source, because each
!! compiler has its own format for compiled modules.

!> The module gpuseat counts GPUs, and chooses the GPU of each rank.
!!
!! A function that returns a status returns gpuseat_ok on success. After a failure,
!! gpuseat_message() returns the cause and the fix. An option that the caller does not set comes
!! from its `GPUSEAT_*` variable or the site's file (docs/settings.md), and a bad value in a
!! variable is the status gpuseat_bad_argument.
module gpuseat
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_f_pointer, c_funptr, c_int, &
                                         c_null_char, c_null_ptr, c_ptr, c_size_t
  implicit none
  private
  ! A new public name clashes with the same name in any program that uses the whole module. Programs
  ! may have their own interfaces to the C API, so do not add a name that an earlier C API had.
  public :: gpuseat_device_count, gpuseat_require_gpus, gpuseat_get_gpu
  public :: gpuseat_take_seat, gpuseat_take_seat_in_group
  public :: gpuseat_code, gpuseat_message

  !> @var integer gpuseat_ok
  !! The status gpuseat_ok means that the call succeeded.
  !> @var integer gpuseat_no_gpu
  !! The status gpuseat_no_gpu means that there is no driver, no usable GPU, or too few GPUs.
  !> @var integer gpuseat_broken
  !! The status gpuseat_broken means that the runtime does not start, or the driver is too old.
  !> @var integer gpuseat_bad_argument
  !! The status gpuseat_bad_argument means that an argument or a variable has a bad value.
  !> @var integer gpuseat_failed
  !! The status gpuseat_failed means any other failure, which gpuseat_code() names.

  integer, parameter, public :: gpuseat_ok = 0, gpuseat_no_gpu = 1, gpuseat_broken = 2, &
                                gpuseat_bad_argument = 3, gpuseat_failed = 4

  !> A gpuseat_options_t is a set of options, which starts empty and does not need to be freed.
  type, public :: gpuseat_options_t
    !> `pairs` holds each name and then its value. A null character ends each of them.
    character(:), allocatable, private :: pairs
  contains
    procedure, private :: set_text, set_integer, set_logical
    !> `status = options%set(name, value)` sets an option, and replaces any earlier value.
    !! The names are those of gpuseat_options_set() in C, such as "gpus_per_rank" or "bind". The
    !! value is text, an integer or a logical, and trailing blanks are ignored. The status is
    !! gpuseat_bad_argument if the name is unknown or the value is bad. The set is then unchanged.
    generic :: set => set_text, set_integer, set_logical
  end type

  !> A gpuseat_gpu_t describes one GPU, or one partition of a card.
  !! An unknown number is -1, and an unknown text is empty.
  type, public :: gpuseat_gpu_t
    !> `ordinal` is the runtime's number for the GPU, which `cudaSetDevice` and its like take.
    integer :: ordinal = -1
    !> `index` is the number that nvidia-smi, rocm-smi or xpu-smi would print for the GPU here.
    integer :: index = -1
    !> `numa` is the NUMA node that is nearest to the GPU.
    integer :: numa = -1
    !> `pci` is the PCI address, such as "0000:c1:00.0".
    character(:), allocatable :: pci
    !> `name` is the product name of the GPU.
    character(:), allocatable :: name
    !> `uuid` is the UUID that the vendor gives the GPU or the partition.
    character(:), allocatable :: uuid
    !> `serial` is the serial number of the board, which its dies and partitions share.
    character(:), allocatable :: serial
    !> `architecture` is the target to compile kernels for, such as "sm_90" or "gfx90a".
    character(:), allocatable :: architecture
  end type

  !> A gpuseat_seat_t holds the GPUs and CPUs of one rank.
  !! After a failure its numbers are -1, and `cpus` and `gpus` are empty.
  type, public :: gpuseat_seat_t
    !> `local_rank` is the rank's number on its node, counted from 0.
    integer :: local_rank = -1
    !> `ranks_on_gpu` is the number of the node's ranks that share the seat's GPU, including this
    !! one, or -1 if that is unknown.
    integer :: ranks_on_gpu = -1
    !> `cpus` lists the rank's CPUs, as in "0-7,64-71".
    character(:), allocatable :: cpus
    !> `gpus` lists the rank's GPUs. They may lack serial numbers, names and architectures, unless
    !! the option "serials" is true.
    type(gpuseat_gpu_t), allocatable :: gpus(:)
  end type

  !> A gpuseat_group_t is the C API's gpuseat_group, through which ranks exchange messages.
  !! The modules gpuseat_mpi and gpuseat_mpi_f08 fill it in, so an MPI program does not need it.
  type, public, bind(c) :: gpuseat_group_t
    !> `rank` is the caller's number in the group, counted from 0.
    integer(c_int) :: rank
    !> `local_rank` is the caller's number among the group's ranks on its node, counted from 0.
    integer(c_int) :: local_rank
    !> `local_size` is the number of the group's ranks on the caller's node.
    integer(c_int) :: local_size
    !> `context` is the first argument of the three procedures.
    type(c_ptr) :: context
    !> `lowest` returns the lowest of the values that the group's ranks pass.
    type(c_funptr) :: lowest
    !> `broadcast` copies bytes from one rank to the rest of the group.
    type(c_funptr) :: broadcast
    !> `gather_on_node` gives each rank the bytes of all the group's ranks on its node.
    type(c_funptr) :: gather_on_node
  end type

  ! The private declarations below mirror the C API. The conditional section keeps them out of the
  ! reference.
  !> @cond
  type, bind(c) :: c_gpu
    integer(c_int) :: ordinal, index, numa
    character(kind=c_char) :: pci(32), name(128), uuid(96), serial(64)
  end type

  abstract interface
    type(c_ptr) function c_text() bind(c)
      import :: c_ptr
    end function
  end interface
  procedure(c_text), bind(c, name="gpuseat_last_code") :: c_last_code
  procedure(c_text), bind(c, name="gpuseat_last_message") :: c_last_message
  procedure(c_text), bind(c, name="gpuseat_last_fix") :: c_last_fix

  interface
    integer(c_int) function c_device_count(count) bind(c, name="gpuseat_device_count")
      import :: c_int
      integer(c_int), intent(out) :: count
    end function
    integer(c_int) function c_require_gpus(wanted, version) bind(c, name="gpuseat_require_gpus")
      import :: c_int
      integer(c_int), value :: wanted, version
    end function
    integer(c_int) function c_take_seat(rank, ranks, how, device) bind(c, name="gpuseat_take_seat")
      import :: c_int
      integer(c_int), value :: rank, ranks, how
      integer(c_int), intent(out) :: device
    end function
    integer(c_int) function c_gpu_at(ordinal, gpu) bind(c, name="gpuseat_gpu_at")
      import :: c_gpu, c_int
      integer(c_int), value :: ordinal
      type(c_gpu), intent(out) :: gpu
    end function
    integer(c_int) function c_architecture_at(ordinal, text, capacity) &
      bind(c, name="gpuseat_architecture_at")
      import :: c_char, c_int
      integer(c_int), value :: ordinal, capacity
      character(kind=c_char), intent(out) :: text(*)
    end function

    type(c_ptr) function c_options_new() bind(c, name="gpuseat_options_new")
      import :: c_ptr
    end function
    integer(c_int) function c_options_set(options, name, text) bind(c, name="gpuseat_options_set")
      import :: c_char, c_int, c_ptr
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function
    subroutine c_options_free(options) bind(c, name="gpuseat_options_free")
      import :: c_ptr
      type(c_ptr), value :: options
    end subroutine
    integer(c_int) function c_device_count_with(options, count) &
      bind(c, name="gpuseat_device_count_with")
      import :: c_int, c_ptr
      type(c_ptr), value :: options
      integer(c_int), intent(out) :: count
    end function
    integer(c_int) function c_take_seat_with(options, seats) bind(c, name="gpuseat_take_seat_with")
      import :: c_int, c_ptr
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: seats
    end function
    integer(c_int) function c_take_seat_in_group(group, options, seats) &
      bind(c, name="gpuseat_take_seat_in_group")
      import :: c_int, c_ptr, gpuseat_group_t
      type(gpuseat_group_t), intent(in) :: group
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: seats
    end function

    subroutine c_seats_free(seats) bind(c, name="gpuseat_seats_free")
      import :: c_ptr
      type(c_ptr), value :: seats
    end subroutine
    integer(c_int) function c_seat_device(seats, seat) bind(c, name="gpuseat_seat_device")
      import :: c_int, c_ptr
      type(c_ptr), value :: seats
      integer(c_int), value :: seat
    end function
    integer(c_int) function c_seat_local_rank(seats, seat) bind(c, name="gpuseat_seat_local_rank")
      import :: c_int, c_ptr
      type(c_ptr), value :: seats
      integer(c_int), value :: seat
    end function
    integer(c_int) function c_seat_ranks_on_gpu(seats, seat) &
      bind(c, name="gpuseat_seat_ranks_on_gpu")
      import :: c_int, c_ptr
      type(c_ptr), value :: seats
      integer(c_int), value :: seat
    end function
    type(c_ptr) function c_seat_cpus(seats, seat) bind(c, name="gpuseat_seat_cpus")
      import :: c_int, c_ptr
      type(c_ptr), value :: seats
      integer(c_int), value :: seat
    end function
    type(c_ptr) function c_seat_gpu(seats, seat, number) bind(c, name="gpuseat_seat_gpu")
      import :: c_int, c_ptr
      type(c_ptr), value :: seats
      integer(c_int), value :: seat, number
    end function
    type(c_ptr) function c_seat_architecture(seats, seat, number) &
      bind(c, name="gpuseat_seat_architecture")
      import :: c_int, c_ptr
      type(c_ptr), value :: seats
      integer(c_int), value :: seat, number
    end function

    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import :: c_ptr, c_size_t
      type(c_ptr), value :: text
    end function
  end interface
  !> @endcond

contains

  !> Sets `count` to the number of GPUs that this process can use, or to 0 after a failure.
  !! Having no GPU is not a failure: `count` is then 0, and gpuseat_message() returns the reason.
  !! Of the `options`, the call uses "vendor", "ask", "machine" and "deadline".
  !! @return The status is gpuseat_ok, or gpuseat_broken if the runtime is broken.
  integer function gpuseat_device_count(count, options) result(status)
    integer, intent(out) :: count
    type(gpuseat_options_t), intent(in), optional :: options
    integer(c_int) :: found
    type(c_ptr) :: c_options
    if (present(options)) then
      c_options = new_c_options(options)
      status = c_device_count_with(c_options, found)
      call c_options_free(c_options)
    else
      status = c_device_count(found)
    end if
    count = found
  end function

  !> Checks that the real runtime shows at least `wanted` GPUs, by querying it in a child process.
  !!
  !! `runtime_version` is the version that the program was built with, written as `CUDART_VERSION`
  !! or `HIP_VERSION` is: 13000 means CUDA 13.0. By default the driver's version is not checked.
  !! @return The status is gpuseat_no_gpu if there are too few GPUs, gpuseat_broken if the runtime
  !!   does not start or the driver is too old, and gpuseat_bad_argument if `wanted` is negative or
  !!   the version is malformed.
  integer function gpuseat_require_gpus(wanted, runtime_version) result(status)
    integer, intent(in) :: wanted
    integer, intent(in), optional :: runtime_version
    status = c_require_gpus(int(wanted, c_int), given(runtime_version, 0))
  end function

  !> Describes the GPU that the runtime numbers `ordinal`, counted from 0.
  !! After a failure, every component of `gpu` is unknown.
  !! @return The status is gpuseat_no_gpu if this process has no GPU with that ordinal.
  integer function gpuseat_get_gpu(ordinal, gpu) result(status)
    integer, intent(in) :: ordinal
    type(gpuseat_gpu_t), intent(out) :: gpu
    character(kind=c_char) :: architecture(64)
    type(c_gpu) :: found
    status = c_architecture_at(int(ordinal, c_int), architecture, size(architecture, kind=c_int))
    if (status == gpuseat_ok) status = c_gpu_at(int(ordinal, c_int), found)
    if (status == gpuseat_ok) then
      call copy_gpu(found, text_in(architecture), gpu)
    else
      call copy_gpu(c_gpu(-1, -1, -1, c_null_char, c_null_char, c_null_char, c_null_char), "", gpu)
    end if
  end function

  !> Chooses this rank's GPU, and sets `device` to the number to pass to `cudaSetDevice`.
  !! Devices count from 0. `device` is -1 after a failure, and if the rank has no usable GPU.
  !!
  !! `local_rank` is the rank's number on its node, from 0, and `local_size` is the number of ranks
  !! there. By default both come from the launcher. If `bind` is true, every thread of the process
  !! is bound to the rank's share of the CPUs. By default nothing is bound.
  !!
  !! `on_gpu` is the ordinal of a GPU that the process was already given. The seat is then that GPU
  !! and its share of the near cores. To name the GPU by UUID or PCI address, set the option
  !! "on_gpu". An argument overrides the option of the same name in `options`. `seat` receives the
  !! rank's GPUs and CPUs.
  !! @return The status is gpuseat_no_gpu if no GPU is usable or the GPUs do not suffice,
  !!   gpuseat_broken if the runtime is broken, and gpuseat_bad_argument if the local rank is
  !!   unknown or out of range.
  integer function gpuseat_take_seat(device, local_rank, local_size, bind, on_gpu, options, seat) &
    result(status)
    integer, intent(out) :: device
    integer, intent(in), optional :: local_rank, local_size, on_gpu
    logical, intent(in), optional :: bind
    type(gpuseat_options_t), intent(in), optional :: options
    type(gpuseat_seat_t), intent(out), optional :: seat
    integer(c_int) :: how, ordinal
    type(c_ptr) :: c_options, seats

    ! The messages of the plain C call advise variables and arguments, which suits a caller that
    ! uses no options.
    if (.not. (present(on_gpu) .or. present(options) .or. present(seat))) then
      how = 0
      if (present(bind)) how = merge(1_c_int, 0_c_int, bind)
      status = c_take_seat(given(local_rank, -1), given(local_size, -1), how, ordinal)
      device = ordinal
      return
    end if

    c_options = new_c_options(options, bind)
    seats = c_null_ptr
    status = gpuseat_ok
    if (given(local_rank, -1) /= -1) call set_argument("local_rank", local_rank)
    if (given(local_size, -1) /= -1) call set_argument("local_size", local_size)
    if (present(on_gpu)) call set_argument("on_gpu", on_gpu)
    if (status == gpuseat_ok) status = c_take_seat_with(c_options, seats)
    call c_options_free(c_options)
    call read_and_free(seats, device, seat)
  contains
    subroutine set_argument(name, number)
      character(*), intent(in) :: name
      integer, intent(in) :: number
      if (status /= gpuseat_ok) return
      status = c_options_set(c_options, c_string(name), c_string(decimal(number)))
    end subroutine
  end function

  !> Chooses this rank's GPU together with the other ranks of `group`, which must all make the call.
  !! An MPI program calls gpuseat_take_seat_comm() instead. The other arguments are those of
  !! gpuseat_take_seat().
  !! @return If any rank fails, every rank returns the status of the lowest rank that failed.
  integer function gpuseat_take_seat_in_group(group, device, bind, options, seat) result(status)
    type(gpuseat_group_t), intent(in) :: group
    integer, intent(out) :: device
    logical, intent(in), optional :: bind
    type(gpuseat_options_t), intent(in), optional :: options
    type(gpuseat_seat_t), intent(out), optional :: seat
    type(c_ptr) :: c_options, seats
    c_options = new_c_options(options, bind)
    status = c_take_seat_in_group(group, c_options, seats)
    call c_options_free(c_options)
    call read_and_free(seats, device, seat)
  end function

  !> Returns the stable code of this thread's last failure, such as "no-driver" (docs/findings.md).
  !! After a call that succeeded, the text is empty, or is the code of the call's first warning.
  function gpuseat_code() result(text)
    character(:), allocatable :: text
    text = text_at(c_last_code())
  end function

  !> Returns the cause of this thread's last failure, followed by " Fix: " and the fix if there is
  !! one. After a call that succeeded, the text is empty, or describes the call's first warning.
  function gpuseat_message() result(text)
    character(:), allocatable :: text
    text = text_at(c_last_message())
    if (c_length(c_last_fix()) > 0) text = text//" Fix: "//text_at(c_last_fix())
  end function

  ! Sets an option if the library accepts it, so that a set never holds a bad option.
  integer function set_text(options, name, value) result(status)
    class(gpuseat_options_t), intent(inout) :: options
    character(*), intent(in) :: name, value
    type(c_ptr) :: trial
    trial = c_options_new()
    status = c_options_set(trial, c_string(name), c_string(value))
    call c_options_free(trial)
    if (status /= gpuseat_ok) return
    if (.not. allocated(options%pairs)) options%pairs = ""
    options%pairs = options%pairs//c_string(name)//c_string(value)
  end function

  integer function set_integer(options, name, value) result(status)
    class(gpuseat_options_t), intent(inout) :: options
    character(*), intent(in) :: name
    integer, intent(in) :: value
    status = set_text(options, name, decimal(value))
  end function

  integer function set_logical(options, name, value) result(status)
    class(gpuseat_options_t), intent(inout) :: options
    character(*), intent(in) :: name
    logical, intent(in) :: value
    status = set_text(options, name, merge("yes", "no ", value))
  end function

  ! Returns a C set with `options` and the argument `bind`, for the caller to free. The library
  ! accepted each option when it was set, so it refuses none here.
  type(c_ptr) function new_c_options(options, bind) result(c_options)
    type(gpuseat_options_t), intent(in), optional :: options
    logical, intent(in), optional :: bind
    character(:), allocatable :: pairs
    integer :: name_end, value_end, status
    pairs = ""
    if (present(options)) then
      if (allocated(options%pairs)) pairs = options%pairs
    end if
    if (present(bind)) pairs = pairs//c_string("bind")//c_string(merge("cpu ", "none", bind))

    c_options = c_options_new()
    value_end = 0
    do while (value_end < len(pairs))
      name_end = value_end + index(pairs(value_end + 1:), c_null_char)
      status = c_options_set(c_options, pairs(value_end + 1:), pairs(name_end + 1:))
      value_end = name_end + index(pairs(name_end + 1:), c_null_char)
    end do
  end function

  ! Copies the first seat of a C list, and frees the list. The list is null after a failure.
  subroutine read_and_free(seats, device, seat)
    type(c_ptr), intent(in) :: seats
    integer, intent(out) :: device
    type(gpuseat_seat_t), intent(out), optional :: seat
    integer(c_int), parameter :: first = 0
    integer(c_int) :: count, number
    type(c_gpu), pointer :: gpu
    device = c_seat_device(seats, first)
    if (present(seat)) then
      seat%local_rank = c_seat_local_rank(seats, first)
      seat%ranks_on_gpu = c_seat_ranks_on_gpu(seats, first)
      seat%cpus = ""
      if (c_associated(seats)) seat%cpus = text_at(c_seat_cpus(seats, first))
      count = 0
      do while (c_associated(c_seat_gpu(seats, first, count)))
        count = count + 1_c_int
      end do
      allocate (seat%gpus(count))
      do number = 0, count - 1_c_int
        call c_f_pointer(c_seat_gpu(seats, first, number), gpu)
        call copy_gpu(gpu, text_at(c_seat_architecture(seats, first, number)), &
                      seat%gpus(number + 1))
      end do
    end if
    call c_seats_free(seats)
  end subroutine

  subroutine copy_gpu(from, architecture, gpu)
    type(c_gpu), intent(in) :: from
    character(*), intent(in) :: architecture
    type(gpuseat_gpu_t), intent(out) :: gpu
    gpu%ordinal = from%ordinal
    gpu%index = from%index
    gpu%numa = from%numa
    gpu%pci = text_in(from%pci)
    gpu%name = text_in(from%name)
    gpu%uuid = text_in(from%uuid)
    gpu%serial = text_in(from%serial)
    gpu%architecture = architecture
  end subroutine

  ! Returns `number` if it is present, and else `otherwise`.
  integer(c_int) function given(number, otherwise)
    integer, intent(in), optional :: number
    integer, intent(in) :: otherwise
    given = int(otherwise, c_int)
    if (present(number)) given = int(number, c_int)
  end function

  ! Returns the digits of `number`, followed by blanks.
  character(20) function decimal(number)
    integer, intent(in) :: number
    write (decimal, "(i0)") number
  end function

  ! Returns `text` without its trailing blanks, and with exactly one null character, at its end.
  function c_string(text)
    character(*), intent(in) :: text
    character(:), allocatable :: c_string
    c_string = trim(text(:index(text//c_null_char, c_null_char) - 1))//c_null_char
  end function

  ! Returns a copy of the null-terminated C string at `address`.
  function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [c_length(address) + 1])
    text = text_in(letters)
  end function

  ! Returns the characters that come before the first null character of `letters`.
  function text_in(letters) result(text)
    character(kind=c_char), intent(in) :: letters(:)
    character(:), allocatable :: text
    character(size(letters)) :: whole
    whole = transfer(letters, whole)
    text = whole(:index(whole, c_null_char) - 1)
  end function

end module
