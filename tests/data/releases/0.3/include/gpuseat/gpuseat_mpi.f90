!> @file
!! Defines seats by communicator for programs that use the module `mpi`.
!! Compile it after gpuseat.f90, with the MPI library that the program is built with.

!> The module gpuseat_mpi chooses the GPU of each rank of a communicator.
!! The statuses, the types and gpuseat_message() are in the module gpuseat.
module gpuseat_mpi
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_int, c_loc, c_ptr, c_signed_char
  use gpuseat
  !> @cond
  use mpi
  !> @endcond
  implicit none
  private
  public :: gpuseat_take_seat_comm

  !> @cond
  ! `whole` is the caller's communicator, and `node` has its ranks that share the caller's node.
  type :: communicators
    integer :: whole, node
  end type
  !> @endcond

contains

  !> Chooses the GPU of the calling rank of `comm`, and sets `device` to its ordinal.
  !! The call is collective, so every rank of `comm` must make it.
  !!
  !! The ranks of each node compare their GPUs by identity, so the result is right whether each rank
  !! sees all the GPUs, some of them, or one. The other arguments are those of gpuseat_take_seat().
  !! @return If any rank fails, every rank returns the status of the lowest rank that failed, and
  !!   gpuseat_message() begins with "Rank N: ". The status is gpuseat_bad_argument if `comm` is
  !!   `MPI_COMM_NULL` or an intercommunicator.
  integer function gpuseat_take_seat_comm(comm, device, bind, options, seat) result(status)
    integer, intent(in) :: comm
    integer, intent(out) :: device
    logical, intent(in), optional :: bind
    type(gpuseat_options_t), intent(in), optional :: options
    type(gpuseat_seat_t), intent(out), optional :: seat
    type(communicators), target :: comms
    type(gpuseat_group_t) :: group
    integer :: rank, local_rank, local_size, error
    logical :: unusable

    ! The library refuses a group with these numbers, and stores the message.
    rank = -1
    local_rank = -1
    local_size = 0
    unusable = comm == MPI_COMM_NULL
    if (.not. unusable) call MPI_Comm_test_inter(comm, unusable, error)
    if (.not. unusable) then
      comms%whole = comm
      call MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, comms%node, error)
      call MPI_Comm_rank(comm, rank, error)
      call MPI_Comm_rank(comms%node, local_rank, error)
      call MPI_Comm_size(comms%node, local_size, error)
    end if
    group = gpuseat_group_t(rank, local_rank, local_size, c_loc(comms), c_funloc(lowest), &
                            c_funloc(broadcast), c_funloc(gather_on_node))
    status = gpuseat_take_seat_in_group(group, device, bind, options, seat)
    if (.not. unusable) call MPI_Comm_free(comms%node, error)
  end function

  ! The library calls the three procedures below. Their empty C names keep them out of the program's
  ! global names.
  !> @cond
  integer(c_int) function lowest(context, own) bind(c, name="")
    type(c_ptr), value :: context
    integer(c_int), value :: own
    type(communicators), pointer :: comms
    integer :: sent(1), received(1), error
    call c_f_pointer(context, comms)
    sent = own
    call MPI_Allreduce(sent, received, 1, MPI_INTEGER, MPI_MIN, comms%whole, error)
    lowest = int(received(1), c_int)
  end function

  subroutine broadcast(context, bytes, count, root) bind(c, name="")
    type(c_ptr), value :: context
    integer(c_int), value :: count, root
    integer(c_signed_char), intent(inout) :: bytes(count)
    type(communicators), pointer :: comms
    integer :: error
    call c_f_pointer(context, comms)
    call MPI_Bcast(bytes, int(count), MPI_BYTE, int(root), comms%whole, error)
  end subroutine

  subroutine gather_on_node(context, own, count, gathered) bind(c, name="")
    type(c_ptr), value :: context
    integer(c_int), value :: count
    integer(c_signed_char), intent(in) :: own(count)
    integer(c_signed_char), intent(inout) :: gathered(count, *)
    type(communicators), pointer :: comms
    integer :: ranks, error
    call c_f_pointer(context, comms)
    call MPI_Comm_size(comms%node, ranks, error)
    call MPI_Allgather(own, int(count), MPI_BYTE, gathered(:, :ranks), int(count), MPI_BYTE, &
                       comms%node, error)
  end subroutine
  !> @endcond

end module
