// Runs a kernel template that was compiled for the host, with a fiber for each work-item. Work-items run one at a
// time up to their next barrier or matrix instruction, forwards in one work-group and backwards in the next.
#include <dlfcn.h>
#include <setjmp.h>
#include <ucontext.h>

#include "../../../assets/runtime/args.h"
#include "matrix_model.h"
#include "module.h"

namespace {

constexpr size_t STACK_BYTES = 256 << 10;

struct Fiber {
    enum { READY, AT_BARRIER, AT_MATRIX, ENDED } state;
    jmp_buf place;
    const char *builtin;
    unsigned signs;
    MatrixLane *lane;
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
};

Fiber fibers[1024];
jmp_buf scheduler;
void (*kernel)(tensile_args);
const tensile_args *arguments;
u64 switches;
extern HostServices services;

void yield(decltype(Fiber::state) state) {
    Fiber &fiber = fibers[services.thread];
    fiber.state = state;
    if (!_setjmp(fiber.place)) _longjmp(scheduler, 1);
}

void await_multiply(const char *builtin, unsigned signs, MatrixLane &lane) {
    Fiber &fiber = fibers[services.thread];
    fiber.builtin = builtin, fiber.signs = signs, fiber.lane = &lane;
    yield(Fiber::AT_MATRIX);
}

HostServices services = {.barrier = [] { yield(Fiber::AT_BARRIER); }, .multiply = await_multiply};

// A fiber is started once and then runs one kernel after another, since only `_longjmp` needs no system call.
void resume(int thread) {
    static ucontext_t contexts[std::size(fibers)];
    Fiber &fiber = fibers[services.thread = thread];
    switches++;
    if (_setjmp(scheduler)) return;
    if (contexts[thread].uc_stack.ss_sp) _longjmp(fiber.place, 1);
    getcontext(&contexts[thread]);
    contexts[thread].uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = STACK_BYTES};
    makecontext(&contexts[thread], [] { for (;;) kernel(*arguments), yield(Fiber::ENDED); }, 0);
    setcontext(&contexts[thread]);
}

// Runs the matrix instruction of this thread's wave if all its lanes have arrived, and returns the wave's size if so.
int multiply_if_complete(int thread) {
    std::string builtin = fibers[thread].builtin;
    MatrixShape shape = matrix_shape(builtin, builtin.ends_with("gfx12"), fibers[thread].signs).value();
    Fiber *wave = &fibers[thread / shape.lanes() * shape.lanes()];
    MatrixLane lanes[MAX_LANES];
    for (int lane = 0; lane < shape.lanes(); lane++)
        if (wave[lane].state != Fiber::AT_MATRIX) return 0;
    for (int lane = 0; lane < shape.lanes(); lane++) lanes[lane] = *wave[lane].lane;
    multiply_matrices(shape, lanes);
    for (int lane = 0; lane < shape.lanes(); lane++) *wave[lane].lane = lanes[lane], wave[lane].state = Fiber::READY;
    return shape.lanes();
}

void run_group(int threads, bool backwards) {
    for (int thread = 0; thread < threads; thread++) fibers[thread].state = Fiber::READY;
    for (bool goes_on = true; goes_on;) {
        for (int step = 0; step < threads; step++) {
            int thread = backwards ? threads - 1 - step : step;
            resume(thread);
            if (fibers[thread].state == Fiber::AT_MATRIX && (step + 1) % 32 == 0) step -= multiply_if_complete(thread);
        }
        goes_on = fibers[0].state == Fiber::AT_BARRIER;
        for (int thread = 0; thread < threads; thread++)
            if (fibers[thread].state != (goes_on ? Fiber::AT_BARRIER : Fiber::ENDED))
                throw Fault("only some work-items reach a barrier or a matrix instruction");
    }
}

struct HostKernel : Function {
    void (*entry)(tensile_args);

    u64 launch(const Launch &launch, Memory &) override {
        kernel = entry, switches = 0, services.groups = launch.groups[0];
        arguments = static_cast<const tensile_args *>(launch.parameters[0]);
        for (services.group = 0; services.group < services.groups; services.group++) run_group(launch.threads, services.group % 2);
        return 4 * switches;
    }
};

struct HostCode : Module {
    ImageFile file;
    void *library;
    std::map<std::string, HostKernel> kernels;

    explicit HostCode(const u8 *elf) : file(elf), library(dlopen(file.path.c_str(), RTLD_NOW)) {
        if (!library) throw Refusal{INVALID_IMAGE, dlerror()};
        *static_cast<HostServices **>(dlsym(library, "tensile_host")) = &services;
    }

    ~HostCode() override { dlclose(library); }

    Function *find(const std::string &name) override {
        kernels[name].entry = reinterpret_cast<void (*)(tensile_args)>(dlsym(library, name.c_str()));
        return kernels[name].entry ? &kernels[name] : nullptr;
    }
};

} // namespace

std::unique_ptr<Module> load_host_code(const u8 *elf) { return std::make_unique<HostCode>(elf); }
