"""Drives the Discord simulator with discord.py."""

import io
import json
import sys

import discord
import yarl

options = json.loads(sys.argv[1])
base = yarl.URL(options["api_base"])
discord.http.Route.BASE = str(base)
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = base.with_scheme("ws").with_path("/gateway")


class Bot(discord.Client):
    async def on_message(self, message):
        if message.author.bot:
            return
        assert [user.id for user in message.mentions] == [self.user.id]
        channel = await self.fetch_channel(message.channel.id)
        thread = await channel.create_thread(name="task", message=message)
        await thread.typing()
        view = discord.ui.View()
        view.add_item(discord.ui.Button(label="Go", custom_id="v"))
        view.stop()
        words = await message.attachments[0].read()
        self.posted = await thread.send(f"**heard** {words.decode()}", view=view, nonce="once")
        assert (await thread.send("twice", nonce="once")).id == self.posted.id

    async def on_interaction(self, interaction):
        if interaction.type is discord.InteractionType.component:
            await interaction.response.defer()
            await interaction.message.edit(content=f"tapped {interaction.data['custom_id']}", view=None)
            return
        await interaction.response.send_message(f"/{interaction.data['name']}", ephemeral=True)
        history = [message.id async for message in interaction.channel.history(after=discord.Object(1))]
        assert history == [self.posted.id], history
        await interaction.channel.send(file=discord.File(io.BytesIO(b"words"), "notes.txt"))
        await self.close()

    async def on_error(self, *_):
        error = sys.exc_info()[1]
        await self.close()
        raise error


Bot(intents=discord.Intents(37377), guild_ready_timeout=0.1).run(options["token"])
