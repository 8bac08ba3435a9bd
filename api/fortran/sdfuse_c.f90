! The functions of c_api.h as Fortran sees them. Hosts use the module sdfuse instead.
module sdfuse_c
  use, intrinsic :: iso_c_binding
  implicit none

  type, bind(c) :: sdfuse_array
    type(c_ptr) :: data = c_null_ptr, shape = c_null_ptr, strides = c_null_ptr
    integer(c_int) :: rank = 0, type = 0, flags = 0
  end type

  interface
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    type(c_ptr) function c_last_error() bind(c, name="sdfuse_last_error")
      import
    end function
    integer(c_int) function c_fail(message) bind(c, name="sdfuse_fail")
      import
      character(kind=c_char), intent(in) :: message(*)
    end function
    subroutine c_text_free(text) bind(c, name="sdfuse_text_free")
      import
      type(c_ptr), value :: text
    end subroutine
    integer(c_int) function c_options_create(options) bind(c, name="sdfuse_options_create")
      import
      type(c_ptr), intent(out) :: options
    end function
    subroutine c_options_destroy(options) bind(c, name="sdfuse_options_destroy")
      import
      type(c_ptr), value :: options
    end subroutine
    integer(c_int) function c_options_set(options, key, text) bind(c, name="sdfuse_options_set")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: key(*), text(*)
    end function
    integer(c_int) function c_options_set_veto(options, veto, context) bind(c, name="sdfuse_options_set_veto")
      import
      type(c_ptr), value :: options, context
      type(c_funptr), value :: veto
    end function
    integer(c_int) function c_program_load(file, language, program) bind(c, name="sdfuse_program_load_as")
      import
      character(kind=c_char), intent(in) :: file(*)
      integer(c_int), value :: language
      type(c_ptr), intent(out) :: program
    end function
    integer(c_int) function c_program_load_fortran(files, entry, flags, program) &
        bind(c, name="sdfuse_program_load_fortran")
      import
      type(c_ptr), intent(in) :: files(*), flags(*)
      character(kind=c_char), intent(in) :: entry(*)
      type(c_ptr), intent(out) :: program
    end function
    integer(c_int) function c_program_parse(text, length, language, program) bind(c, name="sdfuse_program_parse_as")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: language
      type(c_ptr), intent(out) :: program
    end function
    subroutine c_program_destroy(program) bind(c, name="sdfuse_program_destroy")
      import
      type(c_ptr), value :: program
    end subroutine
    integer(c_int) function c_program_save(program, file) bind(c, name="sdfuse_program_save")
      import
      type(c_ptr), value :: program
      character(kind=c_char), intent(in) :: file(*)
    end function
    integer(c_int) function c_program_with_layout(program, name, layout, changed) &
        bind(c, name="sdfuse_program_with_layout")
      import
      type(c_ptr), value :: program
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: layout
      type(c_ptr), intent(out) :: changed
    end function
    integer(c_int) function c_describe(program, json) bind(c, name="sdfuse_describe")
      import
      type(c_ptr), value :: program
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_dataflow(program, json) bind(c, name="sdfuse_dataflow")
      import
      type(c_ptr), value :: program
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_effects(program, node, json) bind(c, name="sdfuse_effects")
      import
      type(c_ptr), value :: program
      integer(c_int), value :: node
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_dependences(program, first, second, json) bind(c, name="sdfuse_dependences")
      import
      type(c_ptr), value :: program
      integer(c_int), value :: first, second
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_why_not_fuse(program, first, second, options, json) bind(c, name="sdfuse_why_not_fuse")
      import
      type(c_ptr), value :: program, options
      integer(c_int), value :: first, second
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_explain(program, options, json) bind(c, name="sdfuse_explain")
      import
      type(c_ptr), value :: program, options
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_optimize(program, options, changed) bind(c, name="sdfuse_optimize")
      import
      type(c_ptr), value :: program, options
      type(c_ptr), intent(out) :: changed
    end function
    integer(c_int) function c_cache_key(program, options, key) bind(c, name="sdfuse_cache_key")
      import
      type(c_ptr), value :: program, options
      type(c_ptr), intent(out) :: key
    end function
    integer(c_int) function c_emit(program, options, folder, with_fortran) bind(c, name="sdfuse_emit")
      import
      type(c_ptr), value :: program, options
      character(kind=c_char), intent(in) :: folder(*)
      integer(c_int), value :: with_fortran
    end function
    integer(c_int) function c_compile(program, options, executable) bind(c, name="sdfuse_compile")
      import
      type(c_ptr), value :: program, options
      type(c_ptr), intent(out) :: executable
    end function
    subroutine c_executable_destroy(executable) bind(c, name="sdfuse_executable_destroy")
      import
      type(c_ptr), value :: executable
    end subroutine
    integer(c_int) function c_arguments_create(arguments) bind(c, name="sdfuse_arguments_create")
      import
      type(c_ptr), intent(out) :: arguments
    end function
    subroutine c_arguments_destroy(arguments) bind(c, name="sdfuse_arguments_destroy")
      import
      type(c_ptr), value :: arguments
    end subroutine
    integer(c_int) function c_arguments_bind(arguments, name, array) bind(c, name="sdfuse_arguments_bind")
      import
      type(c_ptr), value :: arguments
      character(kind=c_char), intent(in) :: name(*)
      type(sdfuse_array), intent(in) :: array
    end function
    integer(c_int) function c_arguments_set_integer(arguments, name, number) &
        bind(c, name="sdfuse_arguments_set_integer")
      import
      type(c_ptr), value :: arguments
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: number
    end function
    integer(c_int) function c_arguments_set_real(arguments, name, number) bind(c, name="sdfuse_arguments_set_real")
      import
      type(c_ptr), value :: arguments
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: number
    end function
    integer(c_int) function c_arguments_set_function(arguments, name, callee, context) &
        bind(c, name="sdfuse_arguments_set_function")
      import
      type(c_ptr), value :: arguments, context
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: callee
    end function
    integer(c_int) function c_arguments_set_workspace(arguments, workspace, bytes) &
        bind(c, name="sdfuse_arguments_set_workspace")
      import
      type(c_ptr), value :: arguments, workspace
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function c_arguments_set_stream(arguments, stream, blas) bind(c, name="sdfuse_arguments_set_stream")
      import
      type(c_ptr), value :: arguments, stream, blas
    end function
    integer(c_int) function c_workspace_size(executable, arguments, bytes) bind(c, name="sdfuse_workspace_size")
      import
      type(c_ptr), value :: executable, arguments
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function c_run(executable, arguments) bind(c, name="sdfuse_run")
      import
      type(c_ptr), value :: executable, arguments
    end function
  end interface
end module
