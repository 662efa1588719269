! This example chooses a GPU for each rank under any launcher, in place of mod(rank, count).
program seat
  use, intrinsic :: iso_fortran_env, only: error_unit
  use gpuseat
  implicit none
  integer :: count, device, status

  status = gpuseat_require_gpus(1)
  if (status == gpuseat_ok) status = gpuseat_device_count(count)
  if (status == gpuseat_ok) status = gpuseat_take_seat(device)
  if (status /= gpuseat_ok) then
    write (error_unit, "(a)") gpuseat_message()
    stop 1
  end if
  print "(a, i0, a, i0)", "selects device ", device, " of ", count
end program
