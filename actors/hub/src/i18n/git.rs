//! Messages of `/git` and `/diff`, and about the setup of a worktree.

use tetherline_protocol::catalogue;

catalogue! {
    file_added(path) "new: {path}" "新增：{path}";
    file_modified(path) "edited: {path}" "修改：{path}";
    file_deleted(path) "deleted: {path}" "删除：{path}";
    file_renamed(old_path, path) "renamed: {old_path} → {path}" "重命名：{old_path} → {path}";
    changed_files_heading(count) "Files ({count}):" "文件（{count} 个）：";
    commits_heading(count) "Commits ({count}):" "提交（{count} 个）：";

    on_branch(branch) "On branch {branch}." "当前分支：{branch}。";
    base_comparison(base, ahead_count, behind_count) "Commits ahead of {base}: {ahead_count}, behind: {behind_count}." "比 {base} 领先 {ahead_count} 个提交，落后 {behind_count} 个。";
    uncommitted_files_heading(count) "Uncommitted files ({count}):" "未提交的文件（{count} 个）：";
    nothing_to_commit() "There is nothing to commit." "没有可提交的改动。";
    detached_head() "No branch is checked out. Ask the agent to switch to one." "当前没有检出任何分支。请让智能体切换到一个分支。";
    no_base_branch() "The base branch was not found." "找不到基础分支。";
    on_base_branch(base) "This session is on the base branch {base}. `/new --worktree` starts one on its own branch." "本会话位于基础分支 {base}。用 `/new --worktree` 可在独立分支上新建会话。";
    no_new_commits(base) "This branch has no commit that {base} lacks." "此分支没有 {base} 所缺少的提交。";
    git_plan_outdated() "The files or branches have changed since then, so nothing was done. Send the command again." "文件或分支已有新的变化，未执行任何操作。请重新发送命令。";
    git_step_failed(output) "⚠️ The command failed:\n{output}" "⚠️ 命令执行失败：\n{output}";

    git_hooks_heading() "git may run these hooks, outside any sandbox:" "git 可能会在沙箱之外运行以下钩子：";
    commit_button() "Commit" "提交";
    confirm_commit(branch, message) "**Commit to {branch} with this message?**\n{message}" "**要用以下说明提交到 {branch} 吗？**\n{message}";
    how_to_set_message() "For another message, send `/git commit MESSAGE`." "如需其他说明，请发送 `/git commit 说明`。";
    conflict_markers(path) "{path} still has conflict markers, so nothing was committed." "{path} 中仍有冲突标记，未提交任何内容。";
    committed(commit, branch) "Committed {commit} to {branch}." "已将 {commit} 提交到 {branch}。";

    push_button() "Push" "推送";
    confirm_push(branch, remote, urls) "**Push {branch} to {remote}?**\n{urls}" "**要把 {branch} 推送到 {remote} 吗？**\n{urls}";
    uncommitted_not_pushed(count) "Uncommitted files ({count}) are not pushed." "{count} 个未提交的文件不会被推送。";
    nothing_to_push() "The remote already has every commit of this branch." "远程仓库已有此分支的全部提交。";
    no_remote() "The repository has no remote to push to. Add one named `origin`." "仓库没有可推送的远程仓库。请添加名为 `origin` 的远程仓库。";
    pushed(branch, remote) "Pushed {branch} to {remote}." "已将 {branch} 推送到 {remote}。";

    pull_request_button() "Open pull request" "创建拉取请求";
    confirm_pull_request(branch, base, url, program, text) "**Open a pull request from {branch} into {base}?**\n{url}, through {program}\n{text}" "**要创建从 {branch} 到 {base} 的拉取请求吗？**\n{url}，通过 {program}\n{text}";
    pushes_first(branch, remote, urls) "First {branch} is pushed to {remote}: {urls}" "会先把 {branch} 推送到 {remote}：{urls}";
    missing_forge_program(program) "A pull request needs {program} on the daemon's PATH. Install it and log in." "创建拉取请求需要守护进程的 PATH 中有 {program}。请安装并登录。";
    pull_request_opened(url) "Opened the pull request: {url}" "已创建拉取请求：{url}";

    merge_button() "Merge" "合并";
    confirm_merge(branch, base) "**Merge {branch} into {base}?**" "**要把 {branch} 合并到 {base} 吗？**";
    merge_is_fast_forward() "It is a fast-forward." "这是一次快进合并。";
    merge_creates_commit(message) "It creates the commit {message}." "将创建提交 {message}。";
    merge_updates_checkout(directory) "The files in {directory} are updated." "{directory} 中的文件会随之更新。";
    merge_needs_worktree() "`/git merge` needs a session with its own worktree. Start one with `/new --worktree`." "`/git merge` 需要拥有独立工作树的会话。请用 `/new --worktree` 新建。";
    merge_needs_commit(count) "The worktree has uncommitted files ({count}). Send `/git commit` first." "工作树中有 {count} 个未提交的文件。请先发送 `/git commit`。";
    merge_would_overwrite(directory) "Nothing was merged, since it would overwrite uncommitted work in {directory}. Commit or stash these files there:" "未合并，因为这会覆盖 {directory} 中未提交的改动。请先在那里提交或贮藏这些文件：";
    merge_conflict(branch, base) "Nothing was merged, since {branch} conflicts with {base} in:" "未合并，因为 {branch} 与 {base} 在以下文件中有冲突：";
    offer_conflict_resolution() "The agent can resolve this in its worktree. Then send `/git merge` again." "可以让智能体在其工作树中解决冲突，然后再次发送 `/git merge`。";
    resolve_conflict_button() "Ask the agent" "交给智能体";
    resolve_conflict_prompt(branch, base) "Merge the local branch {base} into {branch} in this worktree, resolve the conflicts so that the intent of both sides is kept, and commit the merge. Do not change {base} or any other checkout, and do not push." "请在此工作树中把本地分支 {base} 合并到 {branch}，在保留双方意图的前提下解决冲突，并提交这次合并。不要修改 {base} 或其他检出目录，也不要推送。";
    merged(branch, base, commit) "Merged {branch} into {base}, which is now at {commit}.\nRemove the worktree and delete this session?" "已将 {branch} 合并到 {base}，当前提交为 {commit}。\n要移除工作树并删除本会话吗？";
    remove_worktree_button() "Remove worktree" "移除工作树";

    worktree_setup_started() "Creating the worktree and running `worktree_setup`…" "正在创建工作树并运行 `worktree_setup`…";
    worktree_setup_failed(step, output) "⚠️ The worktree was created, but {step} failed:\n{output}" "⚠️ 工作树已创建，但 {step} 失败：\n{output}";
}
