# NAME runs on the CPU, NAME_fake_gpu on tests/fake_cuda, and tests/opencl runs them too.
# HOTLOOP_TEST_ROUTES=resident,launch runs the same programs on a real GPU.
hotloop_test(faults_deadline deadline.c ../api/support.c)
add_fake_gpu_test(faults_deadline ENVIRONMENT HOTLOOP_TEST_ROUTES=resident,pipeline)

# A deadline changes the code of every long loop.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(cases ${PROJECT_SOURCE_DIR}/tests/cases)
add_test(NAME faults_deadline_cases COMMAND Python3::Interpreter ${cases}/check.py ${cases}/language/loop_forms.c
    ${cases}/language/index_types.c ${cases}/language/index_after_its_loop.c ${cases}/language/control_flow.c
    --hotloop ${PROJECT_BINARY_DIR}/hotloop --routes threads --deadline 1000 --max-elements 20000)
set_tests_properties(faults_deadline_cases PROPERTIES ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT}" TIMEOUT 900)

hotloop_test(faults_sweep sweep.c injection.c ../api/support.c)
foreach(function malloc calloc aligned_alloc strdup realloc free asprintf mmap pthread_create pthread_join)
    target_link_options(faults_sweep PRIVATE LINKER:--wrap=${function})
endforeach()
add_fake_gpu_test(faults_sweep
    ENVIRONMENT HOTLOOP_TEST_ROUTES=resident,pipeline FAKE_CUDA_MULTIPROCESSORS=2 FAKE_CUDA_DELAY_US=10)

hotloop_test(faults_loss loss.c ../api/child.c ../api/support.c)
target_link_options(faults_loss PRIVATE LINKER:--wrap=hl_trial_time)
set_tests_properties(faults_loss PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
add_fake_gpu_test(faults_loss)

hotloop_test(faults_process process.c ../api/child.c ../api/support.c)
target_link_options(faults_process PRIVATE LINKER:--wrap=hwloc_topology_load)
target_compile_definitions(faults_process PRIVATE LIBRARY="$<TARGET_FILE:hotloop_shared>")
if(HOTLOOP_SANITIZE)
    target_compile_definitions(faults_process PRIVATE IS_SANITIZED)
endif()
add_dependencies(faults_process hotloop_shared)
set_property(TEST faults_process APPEND PROPERTY ENVIRONMENT HOTLOOP_TEST_ROUTES=threads)
add_fake_gpu_test(faults_process ENVIRONMENT HOTLOOP_TEST_ROUTES=resident,pipeline)
