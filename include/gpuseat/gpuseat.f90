!> @file
!! Defines gpuseat's interface for Fortran 2008. The module is installed as source, because each
!! compiler has its own format for compiled modules.

!> The module gpuseat counts GPUs, and chooses the GPU of each rank.
!!
!! A function that returns a status returns gpuseat_ok on success. After a failure,
!! gpuseat_message() returns the cause and the fix. Options that are not arguments come from the
!! `GPUSEAT_*` variables and the site's file (docs/settings.md), and a bad value in a variable
!! is the status gpuseat_bad_argument.
module gpuseat
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int, c_ptr, c_size_t
  implicit none
  private
  public :: gpuseat_device_count, gpuseat_require_gpus, gpuseat_take_seat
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

  ! The private interfaces below declare the C functions that the module calls. The conditional
  ! section keeps them out of the reference.
  !> @cond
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
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import :: c_ptr, c_size_t
      type(c_ptr), value :: text
    end function
  end interface
  !> @endcond

contains

  !> Sets `count` to the number of GPUs that this process can use, or to 0 after a failure.
  !! Having no GPU is not a failure: `count` is then 0, and gpuseat_message() returns the reason.
  !! @return The status is gpuseat_ok, or gpuseat_broken if the runtime is broken.
  integer function gpuseat_device_count(count) result(status)
    integer, intent(out) :: count
    integer(c_int) :: found
    status = c_device_count(found)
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

  !> Chooses this rank's GPU, and sets `device` to the number to pass to `cudaSetDevice`.
  !! Devices count from 0. `device` is -1 after a failure, and if the rank has no usable GPU.
  !!
  !! `local_rank` is the rank's number on its node, from 0, and `local_size` is the number of ranks
  !! there. By default both come from the launcher. If `bind` is true, every thread of the process
  !! is bound to the rank's share of the CPUs. By default nothing is bound.
  !! @return The status is gpuseat_no_gpu if no GPU is usable or the GPUs do not suffice,
  !!   gpuseat_broken if the runtime is broken, and gpuseat_bad_argument if the local rank is
  !!   unknown or out of range.
  integer function gpuseat_take_seat(device, local_rank, local_size, bind) result(status)
    integer, intent(out) :: device
    integer, intent(in), optional :: local_rank, local_size
    logical, intent(in), optional :: bind
    integer(c_int) :: how, ordinal
    how = 0
    if (present(bind)) how = merge(1_c_int, 0_c_int, bind)
    status = c_take_seat(given(local_rank, -1), given(local_size, -1), how, ordinal)
    device = ordinal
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

  ! Returns `number` if it is present, and else `otherwise`.
  integer(c_int) function given(number, otherwise)
    integer, intent(in), optional :: number
    integer, intent(in) :: otherwise
    given = int(otherwise, c_int)
    if (present(number)) given = int(number, c_int)
  end function

  ! Returns a copy of the null-terminated C string at `address`.
  function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [c_length(address)])
    allocate (character(size(letters)) :: text)
    if (size(letters) > 0) text = transfer(letters, text)
  end function

end module
