! sdfuse for Fortran 2018, over the C interface: see docs/c-and-fortran.md.
! Each function returns a status. If that is not sdfuse_ok, sdfuse_last_error() says why.
module sdfuse
  use, intrinsic :: iso_c_binding
  use sdfuse_c
  implicit none
  private
  public :: sdfuse_array, sdfuse_last_error

  integer(c_int), parameter, public :: sdfuse_ok = 0, sdfuse_error = 1, sdfuse_out_of_memory = 2
  integer(c_int), parameter, public :: sdfuse_internal_error = 3, sdfuse_on_device = 1, sdfuse_read_only = 2
  enum, bind(c)
    enumerator :: sdfuse_bool, sdfuse_i8, sdfuse_i16, sdfuse_i32, sdfuse_i64
    enumerator :: sdfuse_u8, sdfuse_u16, sdfuse_u32, sdfuse_u64, sdfuse_f32, sdfuse_f64
  end enum
  enum, bind(c)
    enumerator :: sdfuse_row_major, sdfuse_column_major, sdfuse_strided
  end enum
  enum, bind(c)
    enumerator :: sdfuse_as_the_file_shows, sdfuse_from_python, sdfuse_from_fortran
  end enum
  public :: sdfuse_as_the_file_shows, sdfuse_from_python, sdfuse_from_fortran
  public :: sdfuse_bool, sdfuse_i8, sdfuse_i16, sdfuse_i32, sdfuse_i64, sdfuse_u8, sdfuse_u16, sdfuse_u32, sdfuse_u64
  public :: sdfuse_f32, sdfuse_f64, sdfuse_row_major, sdfuse_column_major, sdfuse_strided

  ! Each of these holds a handle until destroy. Do not assign one to another: that copies the handle, not the object.
  type, public :: sdfuse_options
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: set => set_option, set_veto, destroy => destroy_options
  end type

  type, public :: sdfuse_program
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: load, load_fortran, parse, save => save_program, set_layout, optimize, emit, destroy => destroy_program
    procedure :: describe, dataflow, effects, dependences, why_not_fuse, explain, cache_key
  end type

  type, public :: sdfuse_arguments
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure, private :: bind_f32, bind_f64, bind_i32, bind_i64, bind_bool, bind_array
    procedure, private :: set_f32, set_f64, set_i32, set_i64
    generic :: bind => bind_f32, bind_f64, bind_i32, bind_i64, bind_bool, bind_array
    generic :: set => set_f32, set_f64, set_i32, set_i64
    procedure :: set_function, set_workspace, set_stream, destroy => destroy_arguments
  end type

  type, public :: sdfuse_executable
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: compile, workspace_size, run, destroy => destroy_executable
  end type

contains

  function terminated(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: terminated
    terminated = trim(text) // c_null_char
  end function

  subroutine copy_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    text = ""
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [c_strlen(address)])
    if (size(letters) > 0) text = transfer(letters, repeat(" ", size(letters)))
  end subroutine

  subroutine take_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    call copy_text(address, text)
    call c_text_free(address)
  end subroutine

  function sdfuse_last_error() result(message)
    character(:), allocatable :: message
    call copy_text(c_last_error(), message)
  end function

  ! Options

  type(c_ptr) function handle_of(options)
    type(sdfuse_options), intent(in), optional :: options
    handle_of = c_null_ptr
    if (present(options)) handle_of = options%handle
  end function

  type(c_ptr) function or_null(address)
    type(c_ptr), intent(in), optional :: address
    or_null = c_null_ptr
    if (present(address)) or_null = address
  end function

  integer(c_int) function set_option(self, key, value) result(status)
    class(sdfuse_options), intent(inout) :: self
    character(*), intent(in) :: key, value
    status = sdfuse_ok
    if (.not. c_associated(self%handle)) status = c_options_create(self%handle)
    if (status == sdfuse_ok) status = c_options_set(self%handle, terminated(key), terminated(value))
  end function

  integer(c_int) function set_veto(self, veto, context) result(status)
    class(sdfuse_options), intent(inout) :: self
    type(c_funptr), value :: veto
    type(c_ptr), intent(in), optional :: context
    status = sdfuse_ok
    if (.not. c_associated(self%handle)) status = c_options_create(self%handle)
    if (status == sdfuse_ok) status = c_options_set_veto(self%handle, veto, or_null(context))
  end function

  subroutine destroy_options(self)
    class(sdfuse_options), intent(inout) :: self
    call c_options_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! Programs. What fails leaves the program as it was.

  subroutine replace(self, handle)
    class(sdfuse_program), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    if (.not. c_associated(handle)) return
    call c_program_destroy(self%handle)
    self%handle = handle
  end subroutine

  integer(c_int) function language_of(given) result(language)
    integer(c_int), intent(in), optional :: given
    language = sdfuse_as_the_file_shows
    if (present(given)) language = given
  end function

  integer(c_int) function load(self, file, source_language) result(status)
    class(sdfuse_program), intent(inout) :: self
    character(*), intent(in) :: file
    integer(c_int), intent(in), optional :: source_language
    type(c_ptr) :: handle
    status = c_program_load(terminated(file), language_of(source_language), handle)
    call replace(self, handle)
  end function

  integer(c_int) function load_fortran(self, files, entry, flags) result(status)
    class(sdfuse_program), intent(inout) :: self
    character(*), intent(in) :: files(:), entry, flags(:)
    character(len(files) + 1, c_char), target :: c_files(size(files))
    character(len(flags) + 1, c_char), target :: c_flags(size(flags))
    type(c_ptr) :: handle
    integer :: i
    do i = 1, size(files)
      c_files(i) = terminated(files(i))
    end do
    do i = 1, size(flags)
      c_flags(i) = terminated(flags(i))
    end do
    status = c_program_load_fortran([(c_loc(c_files(i)), i = 1, size(files)), c_null_ptr], terminated(entry), &
                                    [(c_loc(c_flags(i)), i = 1, size(flags)), c_null_ptr], handle)
    call replace(self, handle)
  end function

  integer(c_int) function parse(self, text, source_language) result(status)
    class(sdfuse_program), intent(inout) :: self
    character(*), intent(in) :: text
    integer(c_int), intent(in), optional :: source_language
    type(c_ptr) :: handle
    status = c_program_parse(text, len(text, c_size_t), language_of(source_language), handle)
    call replace(self, handle)
  end function

  integer(c_int) function set_layout(self, name, layout) result(status)
    class(sdfuse_program), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int), intent(in) :: layout
    type(c_ptr) :: handle
    status = c_program_with_layout(self%handle, terminated(name), layout, handle)
    call replace(self, handle)
  end function

  integer(c_int) function optimize(self, options) result(status)
    class(sdfuse_program), intent(inout) :: self
    type(sdfuse_options), intent(in), optional :: options
    type(c_ptr) :: handle
    status = c_optimize(self%handle, handle_of(options), handle)
    call replace(self, handle)
  end function

  integer(c_int) function save_program(self, file) result(status)
    class(sdfuse_program), intent(in) :: self
    character(*), intent(in) :: file
    status = c_program_save(self%handle, terminated(file))
  end function

  integer(c_int) function emit(self, folder, options) result(status)
    class(sdfuse_program), intent(in) :: self
    character(*), intent(in) :: folder
    type(sdfuse_options), intent(in), optional :: options
    status = c_emit(self%handle, handle_of(options), terminated(folder), 1_c_int)
  end function

  integer(c_int) function describe(self, json) result(status)
    class(sdfuse_program), intent(in) :: self
    character(:), allocatable, intent(out) :: json
    type(c_ptr) :: text
    status = c_describe(self%handle, text)
    call take_text(text, json)
  end function

  integer(c_int) function dataflow(self, json) result(status)
    class(sdfuse_program), intent(in) :: self
    character(:), allocatable, intent(out) :: json
    type(c_ptr) :: text
    status = c_dataflow(self%handle, text)
    call take_text(text, json)
  end function

  integer(c_int) function effects(self, node, json) result(status)
    class(sdfuse_program), intent(in) :: self
    integer(c_int), intent(in) :: node
    character(:), allocatable, intent(out) :: json
    type(c_ptr) :: text
    status = c_effects(self%handle, node, text)
    call take_text(text, json)
  end function

  integer(c_int) function dependences(self, first, second, json) result(status)
    class(sdfuse_program), intent(in) :: self
    integer(c_int), intent(in) :: first, second
    character(:), allocatable, intent(out) :: json
    type(c_ptr) :: text
    status = c_dependences(self%handle, first, second, text)
    call take_text(text, json)
  end function

  integer(c_int) function why_not_fuse(self, first, second, json, options) result(status)
    class(sdfuse_program), intent(in) :: self
    integer(c_int), intent(in) :: first, second
    character(:), allocatable, intent(out) :: json
    type(sdfuse_options), intent(in), optional :: options
    type(c_ptr) :: text
    status = c_why_not_fuse(self%handle, first, second, handle_of(options), text)
    call take_text(text, json)
  end function

  integer(c_int) function explain(self, json, options) result(status)
    class(sdfuse_program), intent(in) :: self
    character(:), allocatable, intent(out) :: json
    type(sdfuse_options), intent(in), optional :: options
    type(c_ptr) :: text
    status = c_explain(self%handle, handle_of(options), text)
    call take_text(text, json)
  end function

  integer(c_int) function cache_key(self, key, options) result(status)
    class(sdfuse_program), intent(in) :: self
    character(:), allocatable, intent(out) :: key
    type(sdfuse_options), intent(in), optional :: options
    type(c_ptr) :: text
    status = c_cache_key(self%handle, handle_of(options), text)
    call take_text(text, key)
  end function

  subroutine destroy_program(self)
    class(sdfuse_program), intent(inout) :: self
    call c_program_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! Arguments

  ! If this fails the handle is null, which the next function reports.
  type(c_ptr) function opened(self)
    class(sdfuse_arguments), intent(inout) :: self
    integer(c_int) :: ignored
    if (.not. c_associated(self%handle)) ignored = c_arguments_create(self%handle)
    opened = self%handle
  end function

  integer(c_int) function bind_array(self, name, array) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    type(sdfuse_array), intent(in) :: array
    status = c_arguments_bind(opened(self), terminated(name), array)
  end function

  ! Each bind takes a pointer, for which no compiler may pass a temporary copy. It must refuse an expression instead,
  ! and a vector subscript, which gfortran does only for an asynchronous pointer. It would also copy a component such as
  ! cells%q when the pointer is passed on, unless that is to a bind(c) procedure.

  logical(c_bool) function is_dense(array) bind(c, name="")
    type(*), target :: array(..)
    is_dense = is_contiguous(array)
  end function

  type(c_ptr) function start_of(array) bind(c, name="")
    type(*), target :: array(..)
    start_of = c_null_ptr
    if (is_contiguous(array) .and. size(array, kind=c_int64_t) > 0) start_of = c_loc(array)
  end function

  integer(c_int) function require_memory(name, has_memory) result(status)
    character(*), intent(in) :: name
    logical, intent(in) :: has_memory
    status = sdfuse_ok
    if (.not. has_memory) status = c_fail(terminated("the argument '" // name // "' is not allocated or associated"))
  end function

  integer(c_int) function bind_any(self, name, start, whole, dense, type, extents, column_major) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: start
    integer(c_int64_t), intent(in) :: whole(:)
    logical(c_bool), intent(in) :: dense
    integer(c_int), intent(in) :: type
    integer, intent(in), optional :: extents(:)
    logical, intent(in), optional :: column_major
    integer(c_int64_t), target :: used(16), strides(16)
    type(sdfuse_array) :: view
    logical :: fits, reverses
    integer :: d, n

    n = size(whole)
    view = sdfuse_array(start, c_loc(used), c_loc(strides), n, type, 0)
    strides(1) = 1
    do d = 1, n
      used(d) = whole(d)
      strides(d + 1) = strides(d) * used(d)
    end do
    if (.not. dense) then
      status = c_fail(terminated("the argument '" // name // "' is not contiguous: bind the whole array with extents" &
                                 // ", or give the strides of a section or a component in an sdfuse_array"))
      return
    end if
    if (present(extents)) then
      fits = size(extents) == n
      if (fits) fits = all(extents <= used(:n))
      if (.not. fits) then
        status = c_fail(terminated("the extents of the argument '" // name // "' do not lie within the array"))
        return
      end if
      used(:n) = extents
    end if
    reverses = .true.
    if (present(column_major)) reverses = .not. column_major
    if (reverses) then
      used(:n) = used(n:1:-1)
      strides(:n) = strides(n:1:-1)
    end if
    status = bind_array(self, name, view)
  end function

  integer(c_int) function bind_f32(self, name, array, extents, column_major) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_float), pointer, asynchronous, intent(in) :: array(..)
    integer, intent(in), optional :: extents(:)
    logical, intent(in), optional :: column_major
    status = require_memory(name, associated(array))
    if (status == sdfuse_ok) status = bind_any(self, name, start_of(array), shape(array, c_int64_t), is_dense(array), &
                                               sdfuse_f32, extents, column_major)
  end function

  integer(c_int) function bind_f64(self, name, array, extents, column_major) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), pointer, asynchronous, intent(in) :: array(..)
    integer, intent(in), optional :: extents(:)
    logical, intent(in), optional :: column_major
    status = require_memory(name, associated(array))
    if (status == sdfuse_ok) status = bind_any(self, name, start_of(array), shape(array, c_int64_t), is_dense(array), &
                                               sdfuse_f64, extents, column_major)
  end function

  integer(c_int) function bind_i32(self, name, array, extents, column_major) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), pointer, asynchronous, intent(in) :: array(..)
    integer, intent(in), optional :: extents(:)
    logical, intent(in), optional :: column_major
    status = require_memory(name, associated(array))
    if (status == sdfuse_ok) status = bind_any(self, name, start_of(array), shape(array, c_int64_t), is_dense(array), &
                                               sdfuse_i32, extents, column_major)
  end function

  integer(c_int) function bind_i64(self, name, array, extents, column_major) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), pointer, asynchronous, intent(in) :: array(..)
    integer, intent(in), optional :: extents(:)
    logical, intent(in), optional :: column_major
    status = require_memory(name, associated(array))
    if (status == sdfuse_ok) status = bind_any(self, name, start_of(array), shape(array, c_int64_t), is_dense(array), &
                                               sdfuse_i64, extents, column_major)
  end function

  integer(c_int) function bind_bool(self, name, array, extents, column_major) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    logical(c_bool), pointer, asynchronous, intent(in) :: array(..)
    integer, intent(in), optional :: extents(:)
    logical, intent(in), optional :: column_major
    status = require_memory(name, associated(array))
    if (status == sdfuse_ok) status = bind_any(self, name, start_of(array), shape(array, c_int64_t), is_dense(array), &
                                               sdfuse_bool, extents, column_major)
  end function

  integer(c_int) function set_f32(self, name, value) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in) :: value
    status = c_arguments_set_real(opened(self), terminated(name), real(value, c_double))
  end function

  integer(c_int) function set_f64(self, name, value) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    status = c_arguments_set_real(opened(self), terminated(name), value)
  end function

  integer(c_int) function set_i32(self, name, value) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: value
    status = c_arguments_set_integer(opened(self), terminated(name), int(value, c_int64_t))
  end function

  integer(c_int) function set_i64(self, name, value) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: value
    status = c_arguments_set_integer(opened(self), terminated(name), value)
  end function

  integer(c_int) function set_function(self, name, callee, context) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    character(*), intent(in) :: name
    type(c_funptr), value :: callee
    type(c_ptr), intent(in), optional :: context
    status = c_arguments_set_function(opened(self), terminated(name), callee, or_null(context))
  end function

  integer(c_int) function set_workspace(self, workspace, bytes) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    type(c_ptr), intent(in) :: workspace
    integer(c_size_t), intent(in) :: bytes
    status = c_arguments_set_workspace(opened(self), workspace, bytes)
  end function

  integer(c_int) function set_stream(self, stream, blas) result(status)
    class(sdfuse_arguments), intent(inout) :: self
    type(c_ptr), intent(in) :: stream
    type(c_ptr), intent(in), optional :: blas
    status = c_arguments_set_stream(opened(self), stream, or_null(blas))
  end function

  subroutine destroy_arguments(self)
    class(sdfuse_arguments), intent(inout) :: self
    call c_arguments_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! Executables

  integer(c_int) function compile(self, program, options) result(status)
    class(sdfuse_executable), intent(inout) :: self
    type(sdfuse_program), intent(in) :: program
    type(sdfuse_options), intent(in), optional :: options
    type(c_ptr) :: handle
    status = c_compile(program%handle, handle_of(options), handle)
    if (status /= sdfuse_ok) return
    call c_executable_destroy(self%handle)
    self%handle = handle
  end function

  integer(c_int) function workspace_size(self, arguments, bytes) result(status)
    class(sdfuse_executable), intent(in) :: self
    type(sdfuse_arguments), intent(inout) :: arguments
    integer(c_size_t), intent(out) :: bytes
    status = c_workspace_size(self%handle, opened(arguments), bytes)
  end function

  integer(c_int) function run(self, arguments) result(status)
    class(sdfuse_executable), intent(in) :: self
    type(sdfuse_arguments), intent(inout) :: arguments
    status = c_run(self%handle, opened(arguments))
  end function

  subroutine destroy_executable(self)
    class(sdfuse_executable), intent(inout) :: self
    call c_executable_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module
